"""Reading each format of file and each kind of Python object."""
