"""forge for a score: tables of points by forward selection, and splits where groups of rows want different ones."""
