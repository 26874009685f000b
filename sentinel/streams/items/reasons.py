"""Why an item got its verdict, or a source its state."""

from sentinel.trust.machine import COMMON_REASONS

REASONS = (
    *COMMON_REASONS,
    "query",
    "abstained",
    "disputed",
    "withheld",
    "mislabelling",
    "wrong_type",
    "too_many_features",
    "too_many_classes",
    "name_too_long",
    "no_features",
    "ring",
    "uninformative",
)
(
    QUERY,
    ABSTAINED,
    DISPUTED,
    WITHHELD,
    MISLABELLING,
    WRONG_TYPE,
    TOO_MANY_FEATURES,
    TOO_MANY_CLASSES,
    NAME_TOO_LONG,
    NO_FEATURES,
    RING,
    UNINFORMATIVE,
) = range(len(COMMON_REASONS), len(REASONS))
