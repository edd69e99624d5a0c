throw new Error("the cache was saved after a hit");
