"""Tables in text, workbook, Parquet and .npy files or in memory, read and written a batch at a time through Arrow."""
