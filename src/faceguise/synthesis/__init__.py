"""The methods that make variants, one module or folder each, behind the interface in `method`."""
