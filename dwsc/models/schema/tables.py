"""The classifiers of tables."""

from dwsc.models.schema.kind import Kind

_SOLVED = "n_features_in_ feature_names_in_ n_iter_ gap_ converged_"
_LINEAR = f"{_SOLVED} classes_ coef_ intercept_"
_KERNEL = (
    f"{_SOLVED} classes_ C_ kernel_ kernel_weights_ support_vectors_ dual_coef_ intercept_ margin_"
)
_KERNEL_PARAMETERS = "C kernel sigma rho solver"

TABLES = {
    "TableClassifier": Kind(
        "dwsc.validation:TableClassifier",
        "method folds C D sparsity loss kernel degree n_features tuning standardise seed keep "
        "permutations",
        "estimator_ scaling_ parameters_ classes_ features_ selected_ validation_ held_out_by_ "
        "columns_ used_ left_out_ categories_ stand_ins_ calibration_",
    ),
    "Scaling": Kind("dwsc.validation.scaling:Scaling", "mean factor fill"),
    "Calibration": Kind("dwsc.validation.calibration:Calibration", "slopes bonuses"),
    "AutoSelector": Kind(
        "dwsc.selection:AutoSelector",
        "groups balanced random_state",
        f"{_SOLVED} classes_ method_ parameters_ standings_ support_ model_ sharpness_",
    ),
    "LinearFit": Kind(
        "dwsc.selection.common.linear:LinearFit", "coef intercept n_iter gap converged"
    ),
    "KernelFit": Kind(
        "dwsc.svm.machine:KernelFit",
        "kernel kernel_weights support_vectors dual_coef intercept margin n_iter gap converged",
    ),
    "KernelSVC": Kind("dwsc.svm:KernelSVC", f"{_KERNEL_PARAMETERS} bias random_state", _KERNEL),
    "EnclosingBall": Kind(
        "dwsc.svm:EnclosingBall",
        _KERNEL_PARAMETERS,
        f"{_SOLVED} kernel_weights_ support_vectors_ dual_coef_ squared_centre_ offset_ radius_",
    ),
    "AlignmentSelector": Kind(
        "dwsc.selection:AlignmentSelector",
        f"sparsity {_KERNEL_PARAMETERS} groups random_state",
        f"{_KERNEL} sparsity_",
    ),
    "RankingSelector": Kind(
        "dwsc.selection:RankingSelector",
        f"n_features {_KERNEL_PARAMETERS} groups random_state",
        f"{_KERNEL} n_features_",
    ),
    "BasisPursuitClassifier": Kind(
        "dwsc.selection:BasisPursuitClassifier",
        "sparsity degree margin precision solver",
        f"{_LINEAR} sparsity_ terms_ dual_coef_",
    ),
    "RLP": Kind("dwsc.selection:RLP", "loss solver", _LINEAR),
    "L1SVC": Kind(
        "dwsc.selection:L1SVC", "sparsity loss groups solver random_state", f"{_LINEAR} sparsity_"
    ),
    "FSV": Kind(
        "dwsc.selection:FSV",
        "sparsity loss groups start max_steps solver random_state",
        f"{_LINEAR} sparsity_",
    ),
    "QuadraticFSV": Kind(
        "dwsc.selection:QuadraticFSV",
        "sparsity loss start max_steps solver random_state",
        f"{_LINEAR} sparsity_ terms_",
    ),
    "L2L0SVC": Kind(
        "dwsc.selection:L2L0SVC",
        "C D loss groups start max_steps tol solver random_state",
        f"{_LINEAR} C_ D_",
    ),
    "L2L1SVC": Kind(
        "dwsc.selection:L2L1SVC", "C D loss groups tol solver random_state", f"{_LINEAR} C_ D_"
    ),
}
