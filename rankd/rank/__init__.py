"""The ranking algorithms, each written once above the back ends."""
