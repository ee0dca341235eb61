"""Rows of made-up profiles."""


def task(kind, inputs="8,512", output="8,512", *, us=50.0, dtype="FLOAT", to="", **columns):
    row = {"name": kind, "unit": "AI_VECTOR_CORE", "stream": 1, "blocks": 4, "mhz": 1800} | columns
    dtypes = dtype if ";" in dtype else ";".join([dtype] * len(inputs.split(";")))
    return [
        *(row["name"], kind, row["unit"], row["stream"], us),
        *(row["blocks"], 1, row["blocks"] * row["mhz"]),
        *(f'"{inputs}"', dtypes, f'"{output}"', to or dtype, row.get("device", 0)),
    ]
