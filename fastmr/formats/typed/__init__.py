"""What Avro and Parquet share: rows that are read in batches, and written to a schema."""
