"""What is on sale, what it would cost, and which sources get the orders of a purchase."""
