"""A regular package, so that `test.support` resolves here and not to the standard library's."""
