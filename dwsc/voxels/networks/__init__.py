"""Class scores from local histograms: the fused scorer, its training, and the gate."""
