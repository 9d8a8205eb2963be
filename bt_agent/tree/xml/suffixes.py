"""The suffixes of XML files. This module does not import lxml."""

PROJECT_SUFFIX = ".btproj"  # Of a Groot2 project, which is XML that includes its trees.
XML_SUFFIXES = (".xml", PROJECT_SUFFIX)
