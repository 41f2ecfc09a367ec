"""Small parts that several readers use."""
