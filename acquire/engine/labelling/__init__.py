"""Gets records their answers: a first label so that they count, and rounds that put labels right."""
