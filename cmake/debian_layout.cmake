# CPack runs this on the staged files. Under /usr, Debian's zsh reads only vendor-completions, and
# its policy wants man pages compressed.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${share}/man/man1/tokenpace.1 COMMAND_ERROR_IS_FATAL ANY)
