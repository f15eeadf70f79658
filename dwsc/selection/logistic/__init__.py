"""Solvers for the subproblem of `common.subproblem` under the multinomial logistic loss."""
