"""What the readers of Word, PowerPoint, OpenDocument, RTF and spreadsheet files are built from."""
