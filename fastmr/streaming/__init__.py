"""Hadoop Streaming: commands as mappers, combiners and reducers."""
