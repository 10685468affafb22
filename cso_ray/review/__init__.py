"""The local web app in which a result is corrected and taught."""
