"""What earlier releases stored, converted as it is loaded. All other code knows today's formats alone."""
