"""Files and tables in, ranks out. Import the modules: this package itself loads nothing."""
