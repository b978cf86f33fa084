"""Read a raw table and its target: decide once what each column holds, and make numbers of it."""
