"""The operator's tools, such as backup, restore and `doctor`."""
