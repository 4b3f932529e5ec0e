"""The formats that hold only doses. `loaders.formats` tries them after its own."""

from imgmetrics.dose.readers import openkbp, ptw, tables
from imgmetrics.loaders.formats import Format

FORMATS = (
    Format("PTW .mcc", rb"(?:\xef\xbb\xbf)?\s*BEGIN_SCAN_DATA", ptw.read, ptw.list_members),
    Format("OpenKBP CSV", openkbp.SIGNATURE, openkbp.read, file_in_folder=openkbp.DOSE),
    Format("CSV", None, tables.read, suffixes=(".csv", ".tsv", ".txt", ".dat")),
)
