"""Built-in mappers and reducers, which run natively and mix freely with Python ones."""
