# JUnit reports and XML escaping, for the subcommands that judge.
add_library(uroce_report STATIC junit.c markup.c)
target_link_libraries(uroce_report PUBLIC uroce_common)
