"""Drought indices at stations: PET, SPEI, SPI and MCI."""
