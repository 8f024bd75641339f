"""Record, query, audit and export what each tile and dataset was made from."""
