\name{fereg_table}
\alias{fereg_table}
\alias{fereg_plot}
\title{Tables and Figures of Fits}
\description{The tables and figures of the command \command{fereg}, for fits that may come from different calls.}
\usage{
fereg_table(fits, ..., file = NULL)
fereg_plot(fits, file, ...)
}
\arguments{
\item{fits}{A fit, or a list of fits, whose names become the models' titles.}
\item{...}{The options under \dQuote{Tables and figures} in \command{fereg --help}, such as
  \code{format = "latex"} or \code{label = c(ndi = "Income")}.}
\item{file}{The file to write. A figure is SVG, PDF or PNG by its ending.}
}
\value{\code{fereg_table} gives one text, which prints as the table. \code{fereg_plot} gives \code{file}.}
\examples{
fits <- fereg(weight ~ Time | sw(Diet, Chick), ChickWeight, cluster = ~Chick)
fereg_table(fits, format = "markdown", label = c(Time = "Days"))
fereg_plot(fits, tempfile(fileext = ".svg"))
}
