"""One module for each stand-in program, with a `main(arguments)`."""
