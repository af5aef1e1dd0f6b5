"""From a text or a workbook to sheets: tables as they were written."""
