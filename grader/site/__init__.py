"""The course as a static web site: its labs as students get them, and its guides."""
