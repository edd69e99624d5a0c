kept = [b""] * KEPT
for i in range(GARBAGE):
    kept[i % KEPT] = b"x" * (4096 + i % 2)
