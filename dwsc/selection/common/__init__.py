"""What several problems share: penalties, DCA, fitted models and the interior-point method."""
