"""Remove the phrases from a manifest or a tree."""


def remove_phrases(data):
    if isinstance(data, dict):
        return {key: remove_phrases(value) for key, value in data.items() if key != "phrase"}
    return [remove_phrases(item) for item in data] if isinstance(data, list) else data
