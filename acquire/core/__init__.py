"""What every other part shares: errors, money, units and the one table reader."""
