"""The tree model and its visitor, with file formats, rendering, semantics, backchaining and the tree library."""
