#!/usr/bin/env python3
"""Write generated-weather.csv: hourly readings that no instrument ever took."""

import csv
import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

HEADER = ["time", "station", "reading", "temp", "humidity", "pressure", "rain", "sky", "note"]
MEAN_TEMPS = {"airfield": 24.0, "harbour": 21.0, "orchard": 23.0, "summit": 9.0}
START = datetime.fromisoformat("2024-06-01T00:00:00")
HOURS = 1000


def readings(station: str, rng: random.Random) -> Iterator[list[object]]:
    """Yield one station's rows: a daily cycle on top of weather that drifts."""
    drift, damp, pressure = 0.0, 0.0, 1013.0
    for hour in range(HOURS):
        drift = 0.97 * drift + rng.uniform(-1, 1)
        damp = 0.93 * damp + rng.uniform(-9, 9)
        pressure += rng.uniform(-0.5, 0.5)
        sun = math.sin((hour % 24 - 9) * math.pi / 12)
        humidity = max(15, min(100, round(65 - 12 * sun + damp)))
        rain = rng.uniform(0.1, 4) if humidity > 90 else 0
        sky = "rain" if rain else "overcast" if humidity > 75 else "cloudy" if humidity > 60 else "clear"
        is_faulty = rng.random() < 0.01
        temp = "" if is_faulty else f"{MEAN_TEMPS[station] + 6 * sun + drift:z.1f}"
        note = f"no reply from probe {int(rng.random() * 65536):04x}, retried" if is_faulty else ""
        time = START + timedelta(hours=hour)
        yield [time.isoformat(), station, hour, temp, humidity, f"{pressure:.1f}", f"{rain:.1f}", sky, note]


def main() -> None:
    rng = random.Random(1)
    with Path(__file__).with_name("generated-weather.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER)
        for station in MEAN_TEMPS:
            writer.writerows(readings(station, rng))


if __name__ == "__main__":
    main()
