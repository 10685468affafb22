"""The endings of the files that are picked from a folder or a glob. This module imports nothing."""

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".avif", ".heic", ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"),
    *(".j2k", ".jpf", ".jpx", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".ndpi", ".qptiff"),
)
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq", ".npy"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
)
