"""The values of k and λ that the RCAC paper chose or tried."""

TOP_K = {
    "h": {"setcover": 3, "indset": 10, "auction": 20, "facility": 3},
    "s": {"setcover": 10, "indset": 3, "auction": 5, "facility": 3},
}
ABLATION_TOP_K = (3, 5, 10)
BONUS_CHOICES = tuple({"bonus": bonus} for bonus in (1.0, 5.0, 10.0))
SINGLE_BONUS_CHOICE = BONUS_CHOICES[1]
"""The median, for scales that run no validation solves."""
