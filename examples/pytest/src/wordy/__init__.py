def sample(lines: int) -> str:
    return "pack my box with five dozen jugs\n" * lines


def count_lines(text: str) -> int:
    return len(text.splitlines())


def count_words(text: str) -> int:
    return len(text.split())
