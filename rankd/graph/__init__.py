"""Links, names and the resident CSR."""
