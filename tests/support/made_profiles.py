"""Rows of made-up profiles."""

HEADER = (
    "Name,Type,Accelerator Core,Stream ID,Duration(us),Block Dim,aiv_time(us),aiv_total_cycles,"
    "Input Shapes,Input Data Types,Output Shapes,Output Data Types,Device_id"
)


def task(kind, inputs="8,512", output="8,512", *, us=50.0, dtype="FLOAT", to="", **columns):
    row = {"name": kind, "unit": "AI_VECTOR_CORE", "stream": 1, "blocks": 4, "mhz": 1800} | columns
    dtypes = dtype if ";" in dtype else ";".join([dtype] * len(inputs.split(";")))
    return [
        *(row["name"], kind, row["unit"], row["stream"], us),
        *(row["blocks"], 1, row["blocks"] * row["mhz"]),
        *(f'"{inputs}"', dtypes, f'"{output}"', to or dtype, row.get("device", 0)),
    ]
