"""The default method: a linear model on histograms and energies of undecimated bands."""
