"""Every number that the default planner could sensibly have otherwise.

The forecasts' priors stay with the forecasts, the paper's numbers with `loc`, and sizes of grids with their code.
"""

# Pilots
LEAST_PILOT = 50  # records: a pool with fewer cannot be judged
PILOT_RECORDS = 80
CHEAP = 0.1  # a pool under this share of the highest price gets a larger pilot
LARGEST_PILOT = 4  # times PILOT_RECORDS, however cheap the pool
VISIBLE_PART = 16  # a pilot is at least one in so many of the largest pool's records, or its effect would not show
PILOT_SHARE = 0.2  # the most, of what the budget leaves, for pilots whose size the user has not set
DEARER = 1.25  # the dearest pool waits for its pilot if it costs over so many times the next
MOST_PILOTS = 4

# Training runs
LEAST_SUBSET = 10  # records
NEAR = 0.45  # in doublings: a subset this close to a measured one adds little
NEAR_IF_DEAR = 0.9
FEW_RUNS = 30  # runs are dear if fewer are left,
DEAR_RUN = 0.002  # or if one costs over this share of the budget
ROUNDS_KEPT = 3  # runs kept back for later rounds, where the user has not said how many there are
UNKNOWN_NOISE = 0.01  # of the error: a score's standard error, where none is given

# Rounds, where their number is the planner's choice
ROUNDS_AHEAD = 5  # that a plan looks at
LAST_ROUND = 12
FEW_ROUNDS = 3  # if training or every delivery takes days, or the method is not the default
ROUND_WEIGHT = 0.015  # a further round must be expected to save this share of the campaign's likely cost
SLOW_ROUND_WEIGHT = 0.3  # or this, if some deliveries take days
PATIENT_ROUNDS = 3  # after about so many, each further round counts for much more

# Steps toward a target
MOST_COLUMNS = 4  # of many targets, only those furthest behind are planned for
LONGEST_STEP = 1.5  # if rounds are quick, none adds over so many times the records held: a source may turn out bad
LEAST_STEP = 0.1  # in log size: a smaller purchase would only be a second throw of the dice
TOP_UP = 0.5  # the most, of what the data in use is worth, for a gap well within one standard error
TOP_UP_AT_EDGE = 1.25  # and for a gap of nearly one
PERSISTENCE = 0.3  # luck at log distances s < t from what is owned has correlation (s / t) ** PERSISTENCE
MIX_PERSISTENCE = 0.15  # with several pools it is less, since a poor result can change the mix
KEPT_CHANCE = 0.97  # a last purchase has at least this share of the best chance that money can buy,
GIVEN_UP_RISK = 0.2  # and falls short of that chance by at most this share of the risk
WORTH_DOUBLING = 0.03  # with no budget: the chance that twice the money must add

# Giving up
USUAL_RISK = 0.1
FAIR = 0.2  # a chance from here up is never called out of reach
HOPE = 0.2  # of the risk: with a chance above this, a cheap probe comes before giving up
PROBE_SHARE = 0.15  # of the budget: the most that it costs
MISS_IN_BUDGETS = 2.0  # with a risk and no penalty, a miss is never held to cost more than so many budgets
FEW_WRONG = 0.1  # a pool with no more wrong labels than this is as good as the user's own, until scores say otherwise

# Steps with no target
FIRST_SHARE = 0.07  # of the budget, spent before the mix is looked at again
GROWTH = 1.6  # and each later stage, in times what has been spent
LEAST_GROWTH = 0.4  # of the records in use: a smaller stage would be lost in the noise
TRAINING_TIMES = 10  # a stage costs at least so many times the training that follows it
LARGEST_STAGE = 0.7  # of the whole purchase: a larger first stage would leave too little to change
HOPEFUL = 0.9  # the quantile of the score by which it is judged whether more data could help
TRIMMED = 0.15  # of the draws at each end, in judging a mix
SPENT = 0.005  # a budget with less than this share left is spent
NO_GAIN, NO_HOPE = 0.2, 2  # in standard errors: the curve is level if the likely and the highest gain are below these

# Setting records aside. Every look at validation is a chance to be flattered by it, so a subset must lead by a margin,
# in standard errors.
BEYOND_NOISE = 1.5  # where its measured score is all the evidence
BEYOND_DOUBT = 3.5  # and where a check has found the labels good
LIKELY_GAIN = 0.25  # where the other runs bear it out
MARGIN = 0.4  # against setting records aside, which turns in favour as the share of draws that agree passes SURE
SURE = 0.8
MOST_TRIED = 3  # subsets, beside two for each pool
