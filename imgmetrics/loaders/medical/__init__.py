"""Readers of DICOM, NIfTI, MHA and NRRD."""
