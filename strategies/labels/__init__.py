"""Labels records with several labellers: whom to ask, what their answers come to, and how many are right."""
