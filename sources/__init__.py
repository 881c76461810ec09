"""Where records are bought: the connector interface and one file for each connector."""
