"""Excel workbooks. Each sheet is read as a tab-separated text would be, with its row numbers as lines."""

import io
import warnings
import zipfile

import pandas as pd

from analysis.readers import files
from analysis.readers.files import LogFile
from analysis.readers.reading import Reading
from analysis.readers.tables.locate.read import read_grids
from analysis.readers.text.document import Document


def read(file: LogFile) -> list[Reading]:
    """All the tables of a workbook, as one reading. A table without a title has its sheet's name."""
    if not file.first_bytes.startswith(b"PK\3\4") or not _is_workbook(file):
        return []
    reading = Reading(file.name)
    for name, cells in _sheets(file).items():
        text = cells.loc[:, cells.ne("").any()].to_csv(sep="\t", header=False, index=False, lineterminator="\n")
        for found in read_grids(Document(text, file.name)):
            for sheet in found.sheets:
                sheet.title = f"{name} {sheet.title}".strip()
            reading.sheets += found.sheets
            reading.notes += found.notes
    if not reading.sheets:
        reading.note("No sheet of this workbook has a table of timings. Give one the columns case and time_s.")
    return [reading]


def _is_workbook(file: LogFile) -> bool:
    """Raises if it is one, but too large."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except zipfile.BadZipFile:
        raise file.error("the workbook or archive is cut off or damaged. Save it again.") from None
    if "xl/workbook.xml" in sizes and sum(sizes.values()) > files.MAX_KEPT_BYTES:
        raise file.error(
            f"unpacks to over the size limit of {files.MAX_KEPT_BYTES >> 20} MiB. Save the results as CSV."
        )
    return "xl/workbook.xml" in sizes


def _sheets(file: LogFile) -> dict[str, pd.DataFrame]:
    content = io.BytesIO(b"".join(file.byte_blocks()))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            return pd.read_excel(content, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    except Exception as error:  # openpyxl lets through whatever its XML and zip libraries raise
        raise file.error(f"the workbook cannot be read ({error}). Save it again, or as CSV.") from None
