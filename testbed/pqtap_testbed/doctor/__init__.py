"""Checks a testbed, and says what to do about each thing that it finds."""

from pqtap_testbed.doctor.examine import examine
from pqtap_testbed.doctor.finding import Finding
from pqtap_testbed.doctor.report import Report

__all__ = ["Finding", "Report", "examine"]
