"""A two-class support vector machine for any dense table. docs/svm.md derives it."""
