"""The goals of a score: reach a target for the least money or, with no target, the best score for the budget.

`goal` chooses the step. `position` puts the campaign to the planner, and `layout` says when pools should change.
`pool_orders` turns the planner's amounts into a purchase, `quotes` words its answer, and `details` adds what is shown.
"""
