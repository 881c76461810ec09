"""The goals of a campaign with `[labellers]`: right labels, or a model trained on them."""
