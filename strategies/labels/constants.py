"""Every number of the labelling strategy that could sensibly be otherwise. Limits on size stay with their code."""

# Neighbours
SHARPNESS = 2.0  # two records at the usual distance are exp(-SHARPNESS) alike
RIDGE = 1.0  # the noise in one untrusted label, against the spread of what neighbours share
TRUSTED_WEIGHT = 2.0  # of a trusted label among the neighbours, against an untrusted one
SURPRISE_RIDGE = 1.5  # the same noise, for what the trusted labels show that the answers had missed

# What is believed before any trusted label is seen
SKILL = 0.6  # how often a labeller knows the class. Otherwise it guesses
SKILL_WEIGHT = 8.0  # in answers: how firmly that is held, and how alike one labeller's workers are
DEARER_IS_BETTER = 0.15  # the log odds of skill that a labeller gains with each e-fold of its price
OVERLAP = 0.33  # labellers err together, so n votes weigh as n ** (1 - OVERLAP)
VOTE_WEIGHT = 0.8  # of a vote beside the neighbours, against what it would weigh if it erred alone
STATED_WEIGHT = 0.25  # what the surest of stated confidences adds to that, and the least sure takes away
NEAR_WEIGHT = 1.5  # of the neighbours, against a vote that is right three times in four
WEIGHT_SPREAD = 0.4  # the doubt about each of these weights, as a part of it
CLASS_SPREAD = 0.25  # the same about each class's log odds
OPEN_CLASSES = 30  # numbers and free text are as hard to guess as one of so many classes

# How far the log odds of an error may be from what the belief says
SHIFT_SPREAD = 0.8  # for all records alike
SLOPE_SPREAD = 0.25  # for each unit of log odds
BEND_SPREAD = 0.4  # for records of about the same doubt

# Spending
ROUNDS = 10  # into which a budget is divided
PILOT_PART = 0.08  # of the budget, for each labeller's answers on records drawn at random
PILOT_TRUSTED = 60  # the most such answers of a trusted labeller
PILOT_UNTRUSTED = 200
NEARLY_FREE = 0.15  # a labeller that can see every record for this part of the budget does so at once
HEAD_START = 2.0  # how much faster untrusted answers are bought than trusted ones, which may follow them
FEE_PART = 0.1  # of a round's money: the most that should go on fees
SMALL_PART = 0.02  # of the money: work that costs less is not worth a round of its own
LEAST_DOUBT = 0.002  # a smaller chance of mending an error is not worth the dearest answer
TEACHING = 0.1  # what a surer label is worth to other records, against mending its own

# A model as the aim
VALIDATION_PART = 0.15  # of the budget
VALIDATION_LEAST = 20  # records, where half of the budget buys them
VALIDATION_MOST = 1000
VALIDATION_SHARE = 0.2  # of the records, at most
TRAINING_CONFIDENCE = 0.5  # a label that only the model gave is trained on if it is this sure

# A target
STRIDE = 0.4  # of the likely cost of the work that is left: what one round spends
AUDIT_FLOOR = 0.3  # of the mean doubt: added to each record's, so that the audit sees sure records too
AUDIT_LEAST = 20  # records

# The scorecard
GUESSING_SKILL = 0.25  # one who knows the class less often than this is guessing
VERY_LIKELY = 0.9
