"""BehaviorTree.CPP XML: reads formats 3 and 4, and writes format 4."""
