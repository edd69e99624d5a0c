"""Groups generated words by their letters."""

from itertools import islice, product


def group(words: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for word in words:
        groups.setdefault("".join(sorted(word)), []).append(word)
    return groups


def words(count: int) -> list[str]:
    return ["".join(letters) for letters in islice(product("aeinrst", repeat=6), count)]


if __name__ == "__main__":
    print(len(group(words(15_000))))
