"""Solvers for the subproblem of `common.subproblem` under the hinge loss.

`active_set` is the general one, built from `face`, `line_search` and `pivoting`. `wide` takes
tables with far more features than rows, through `dual_newton`. `oracle` states it in cvxpy.
"""
