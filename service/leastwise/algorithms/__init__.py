"""One file for each algorithm, which declares all about it. `registry` lists them."""
